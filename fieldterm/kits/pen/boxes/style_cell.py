# The pen was never told which words are which, but some of its cells keep track.
cell, correlation = compute.probe(model, corpus[:20], corpus.labels[:20])[0]
print(f"Cell {cell} has a correlation of {correlation:+.2f} with zigzags.")
display(compute.draw_cell(model, corpus[0], cell))
display(compute.draw_cells(model, corpus[0]))
