"""The family of each of Field's tools."""

import re
from fnmatch import translate
from functools import lru_cache

from fieldterm.chatlog.model import Family

# The first family with a matching pattern wins.
_PATTERNS: dict[Family, str] = {
    "notes": """DocumentGuideCreate DocumentGuideAppend DocumentGuidePatch ScratchpadUpdate
        ChecklistUpdate ReportGeometryFinding ReplyGeometryNote ReviewGeometryNote""",
    "recipes": """_field_recipe_* _field_routing_candidate* _field_routing_apply*
        _field_routing_test*""",
    "editing": "_field_*_edit* SetBoxProperty EditFile NewBox DeleteBox ConnectBoxes PatchBoxText",
    "builds": """StartStudyBuild WaitStudyBuild InspectStudyBuilds ListStudyBuilds
        CancelStudyBuild PruneStudyBuilds LaunchBox RunBox StopBox""",
    "looking": "ViewBoxOutput InspectGeometryView ListGeometryViews Attachment Screenshot*",
    "reading": """DocumentGuideRead DocumentGuideList DocumentGuideSearch ScratchpadRead
        ChecklistRead GetBoxProperty ListBoxes ListKotlinContextVariables ReadToolEvidence State*
        _field_*_inspect* _field_*_read* _field_*_show* _field_*_schema* _field_*_list*
        ReadGeometryReviews ReadGeometryNote DocumentBoxNavigate WorkspaceSymbolSearch
        SemanticRetrievalSearch""",
    "computing": "EvaluateKotlinExpression CompileKotlin RunToolProgram _field_*",
    "tooling": "DescribeTools SearchTools",
}
_HASH_SUFFIX = re.compile(r"_[0-9a-f]{24}\Z")


def base_tool_name(name: str) -> str:
    """Remove the hash or the `Request` that Field puts after a tool's name."""
    return _HASH_SUFFIX.sub("", name).removesuffix("Request")


@lru_cache(maxsize=1024)
def family_of(name: str) -> Family:
    name = base_tool_name(name)
    for family, patterns in _PATTERNS.items():
        if any(re.match(translate(pattern), name) for pattern in patterns.split()):
            return family
    return "other"
