"""Rules: source files that the agent may change only in ways that keep their recorded cases.

A box declares a rule with `qualified_source`. docs/rules.md is the reference. The terms are:

- The live rule is the file or folder as it is on disk.
- A fixture is a recorded case, with the outcome that the rule gave for it.
- The checks are all that validates the rule: its frozen files, and the box that declares it. The
  agent cannot edit the frozen files, and a person must accept any change to the checks.
- The control is a case that the checks must refuse. It shows that they still work.
- A candidate is a set of edits that has been saved but not applied.
- A replay is a build that runs a candidate, or the live rule, on the fixtures and the control.
- A rebaseline is a person's approval of a new outcome for a fixture.
"""
