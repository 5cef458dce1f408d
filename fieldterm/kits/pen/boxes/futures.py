# Where 400 pens would go from the same first letters.
pen = compute.Pen("hershey").feed(line.strokes[0][:30])
display(compute.draw_futures(pen))

# Where the next stroke might start, if this one ended here.
pen.temperature, pen.noise = 2, 1
display(compute.draw_mixture(pen.feed([pen.position], lift=True)))
