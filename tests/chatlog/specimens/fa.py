from tests.chatlog.specimens import pi


def write(folder, grown):
    return pi.write(folder, grown, ".fah/sessions/--srv-orchard--")
