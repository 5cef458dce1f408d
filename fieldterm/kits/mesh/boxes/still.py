# Try hide=["roof"], colours={"tower": "skyblue"}, explode=0.6 or cut=(0, 0, 1).
draw_mesh(mesh, azimuth=30, elevation=20)
