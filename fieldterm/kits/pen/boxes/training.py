from fieldterm import compute

# Any list of drawings will do. These are words of loops and words of zigzags.
corpus = compute.pen_corpus("two_hands", 100)
display(corpus)
model = compute.train_pen(corpus, steps=1200, cells=48)
words = compute.Pen(model, noise=0.3).continue_line(corpus[0][:2], steps=300)
compute.draw(words, caption="what it has learnt")
