FROM, TO = "a calm sea", "a stormy sea"  # Try "cold" and "warm", or "lonely" and "cheerful".

axis = clip.axis(FROM, TO)
places = {name: float(vector @ axis) for name, vector in vectors.items()}
order = sorted(places, key=places.get)
print(f"From {FROM} to {TO}: {', '.join(order)}")
captions = [f"{name}  {places[name]:+.3f}" for name in order]
display(contact_sheet([seas[name] for name in order], captions))
