"""What a profile would really do on this machine, in words."""

from fieldterm.sandbox.launch import find_wrapper
from fieldterm.sandbox.profile import Profile
from fieldterm.sandbox.wrapper import UnavailableError


def describe_mode(profile: Profile) -> str:
    if profile.mode == "off":
        return "nothing is confined"
    if profile.mode == "policy":
        return "policy mode, which confines nothing"
    try:
        wrapper = find_wrapper()
    except UnavailableError as error:
        outcome = "policy mode stands in" if profile.fall_back else "nothing can run"
        return f"{outcome}. {str(error).removesuffix('.')}"
    return f"{wrapper.NAME}, {'with the' if profile.network.allow else 'no'} network"


def describe_profile(profile: Profile) -> str:
    return f"{profile.name} ({describe_mode(profile)})"
