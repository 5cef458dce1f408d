from fieldterm.compute import curves

STEPS = 160


def blurred(pixels, width):
    gain = np.exp(-2 * (np.pi * width * np.fft.fftfreq(SIDE)) ** 2)
    spectrum = np.fft.fft2(pixels, axes=(0, 1)) * np.outer(gain, gain)[:, :, None]
    return np.fft.ifft2(spectrum, axes=(0, 1)).real


# No pixel of the original is copied. The canvas only follows the gradient of the distance.
canvas = np.random.default_rng(1).normal(0.5, 0.01, original.shape)
momentum, history, stills = 0, [], []
for step in range(STEPS):
    distance, gradient = lpips.distance_and_gradient(canvas, original)
    history.append(distance)
    # The raw gradient is grainy, so broad shapes come first and details last.
    gradient = blurred(gradient, 8 * 0.1 ** (step / STEPS))
    momentum = 0.8 * momentum + gradient / (gradient.std() + 1e-12)
    canvas = (canvas - 0.006 * (1 - step / STEPS) * momentum).clip(0, 1)
    if step in (0, STEPS // 16, STEPS // 4, STEPS - 1):
        stills.append(canvas)
        display(picture(np.hstack([*stills, original]), "from grey to the original"), "canvas")
curves(history, "LPIPS to the original")
