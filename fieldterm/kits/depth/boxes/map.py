from fieldterm.compute import Depth, picture


def beside(left, right):
    pair = Image.new("RGB", (2 * right.width, right.height))
    pair.paste(left.resize(right.size))
    pair.paste(right, (right.width, 0))
    return picture(pair, "a picture and its depth, light where it is near")


depth = Depth(download=True)  # Or Depth(model="a/file.onnx").
nearness = depth.infer(photo)
print("The model's own values run from {:.2f} to {:.2f}.".format(*depth.raw_range))
beside(photo, depth.view().image)
