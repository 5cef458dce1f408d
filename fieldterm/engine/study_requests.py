"""The engine's handling of requests about builds and rules."""

from fieldterm.engine import protocol as p
from fieldterm.studies.service import StudyService


async def handle_study_request(studies: StudyService, request: p.StudyRequest, who: str) -> object:
    builds = studies.builds
    match request:
        case p.ListStudies():
            return p.Studies(await builds.stages(), studies.list_reviews())
        case p.InspectBuild():
            return await builds.inspect(request.attempt)
        case p.WaitForBuilds():
            return await builds.wait(request.attempts, request.seconds)
        case p.StartBuild():
            return await builds.start(request.stage, request.fingerprint, who)
        case p.CancelBuild():
            return await builds.cancel(request.attempt, who)
        case p.PinBuild():
            return builds.pin(request.attempt, request.pinned)
        case p.PruneBuilds():
            return await builds.prune(request.study, request.apply, request.only)
        case p.InspectRule():
            return studies.rules.describe(request.rule)
        case p.ReplayRule():
            return await studies.rules.replay(request.rule, request.candidate, who)
        case p.DecideReview():
            studies.decide_review(request.review, request.accept, who)
            return None


def studies_changed_event(studies: StudyService) -> p.StudiesChanged:
    return p.StudiesChanged(studies.builds.running, studies.review_count())
