from tests.chatlog.specimens.cline import write_tasks


def write(folder, grown):
    return write_tasks(folder, grown, "kilocode.kilo-code")
