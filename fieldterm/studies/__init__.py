"""Studies: long builds that boxes declare, and rules that are tested by such builds.

A study is a set of named stages. An attempt is one run of a stage's function (its recipe), in a
process and a folder of its own. docs/studies.md is the reference.
"""
