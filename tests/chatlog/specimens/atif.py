from tests.chatlog.sources.atif_builders import result, step, trajectory
from tests.chatlog.sources.chatgpt_builders import save
from tests.chatlog.specimens import Expected


def write(folder, grown):
    started = result("c1", "12 kg", subagent_trajectory_ref=[{"trajectory_id": "scale"}])
    child = trajectory(step("user", "Weigh it."), step("agent", "12 kg"), trajectory_id="scale")
    steps = [
        step("system", "You run a mill."),
        step("user", "How much rye is left?"),
        step("agent", "Weighing.", [("c1", "delegate", {"task": "rye"})], [started], (40, 9)),
    ]
    expected = Expected(["How much rye is left?"], ["Weighing."], 40, 9)
    if grown:
        steps += [step("user", "Grind it."), step("agent", "Ground.", tokens=(60, 2))]
        expected = Expected([*expected.requests, "Grind it."], ["Weighing.", "Ground."], 100, 11)
    save(folder / "trajectory.json", trajectory(*steps, subagent_trajectories=[child]))
    return expected
