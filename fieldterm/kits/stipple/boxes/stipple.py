model = compute.stipple(photo)
model.view(6000)
