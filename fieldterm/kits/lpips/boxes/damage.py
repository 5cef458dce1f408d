import numpy as np
from fieldterm.compute import Lpips, picture
from PIL import Image, ImageFilter, ImageOps

SIDE = 128

lpips = Lpips(download=True)
image = ImageOps.fit(Image.open(asset("balls.png")).convert("RGB"), (SIDE, SIDE))  # Or your own.
original = np.asarray(image) / 255
copies = {
    "untouched": original,
    "brighter": (original + 0.08).clip(0, 1),
    "shifted": np.asarray(image.crop((2, 2, SIDE, SIDE)).resize(image.size)) / 255,
    "blurred": np.asarray(image.filter(ImageFilter.GaussianBlur(2.5))) / 255,
    "noisy": np.random.default_rng(1).normal(original, 0.08).clip(0, 1),
}
distances = dict(zip(copies, lpips.distances(list(copies.values()), original).tolist()))
order = sorted(copies, key=distances.get)
display(picture(np.hstack([copies[name] for name in order]), ", ".join(order)))
[
    {
        "copy": name,
        "LPIPS": round(distances[name], 3),
        "pixel error": round(float(np.sqrt(np.mean((copies[name] - original) ** 2))), 3),
    }
    for name in order
]
