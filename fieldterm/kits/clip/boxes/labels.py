from fieldterm.compute import Clip

LABELS = ["a sunny day", "a storm", "a sunset", "a moonlit night", "thick fog"]

clip = Clip(download=True)  # Or Clip("a/folder").
vectors = {name: clip.image(picture) for name, picture in seas.items()}
prompts = {label: clip.text(f"a painting of {label} at sea") for label in LABELS}

rows = []
for name, vector in vectors.items():
    (best, chance), (second, _), *_ = clip.classify(vector, prompts).items()
    rows.append({"picture": name, "label": best, "chance": f"{chance:.0%}", "runner-up": second})
rows
