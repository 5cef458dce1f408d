from fieldterm.agent.memory.fact import Fact
from fieldterm.agent.repo.scope import Scope
from fieldterm.agent.types import Permissions


def texts(memory):
    return [fact.text for fact in memory.facts()]


def add(memory, text, set="project", **fields):
    return memory.add(Fact(text=text, set=set, **fields))


def working_in(repository, write=("**",), **options):
    return Permissions(**{"yes": True, **options}, scope=Scope(str(repository.folder), write=write))
