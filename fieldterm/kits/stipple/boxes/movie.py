movie = compute.stipple(frames=[planet(sun) for sun in np.linspace(-1.5, 1.5, 4)], gamma=1.3)

there_and_back = 0.5 - 0.5 * np.cos(np.linspace(0, 2 * np.pi, 24))
await compute.animate((movie.view(4000, movie_time=time) for time in there_and_back), fps=6)
