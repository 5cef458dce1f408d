# With seconds=None, launch the box, and it plays until you stop it.
await compute.Particles(field).play(seconds=8)
