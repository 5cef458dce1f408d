model = compute.stipple(photo, gamma=1.3, steps=12000)
model.view(9000)
