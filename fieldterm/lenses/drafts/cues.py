"""The English words by which a draft tells one kind of sentence from another."""

import re


def _cue(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern.replace("'", "['’]"), re.IGNORECASE)


# What a reader wants.
DIAGNOSIS = _cue(
    r"\b(?:root cause|caused by|the (?:\w+ )?(?:bug|issue|problem|cause|reason|culprit|fix)"
    r"(?: here)?(?: is| was|:)|(?:fail\w+|happen\w+|broke\w*|occur\w+) because|turns out)"
    r"|^(?:problem|cause|issue|bug|fix):"
)
REASON = _cue(r"\b(?:because|since|so that|instead of|rather than|due to|to avoid|to prevent)\b")
CHANGE = _cue(
    r"\b(?:added|fixed|created|updated|removed|renamed|moved|replaced|changed|deleted|merged"
    r"|implemented|reverted|simplified|extracted|pushed|saved|now|no longer)\b"
)
CONCLUSION = _cue(
    r"\b(?:recommend\w*|verdict|overall|in short|bottom line|key (?:insight|finding))\b"
    r"|^(?:yes|no)[,.! ][ -]"
)
CAVEAT = _cue(
    r"\b(?:not yet|still (?:fail|need|miss|us)\w*|unrelated|pre-existing|except|but one|set aside"
    r"|out of scope|deferred|for now|left as)\b"
)
KEY_HEADING = _cue(
    r"\b(?:cause|problem|bug|the (?:issue|fix)|fix|solution|verdict|conclusion|recommend\w*"
    r"|decisions?|critical|bottom line|tl;dr)\b|^summary$"
)
VERDICT_HEADING = _cue(r"(?:verdict|recommendation|conclusion|root cause|result): \w")

CLOSING_HEADING = _cue(r"verdict|conclusion|(?:the )?(?:current|problem|root cause|bug)")
NAMING_TOPIC = _cue(r"`|option\b|\S*\w\.\w")

# What was only put forward.
PROPOSAL = _cue(r"\b(?:options? \w|the options|propos\w+|plan|i'd|i would|would look)\b")
PROPOSING = _cue(
    r"\b(?:options?|propos\w+|plan|approach\w*|recommend\w*|suggest\w*|alternatives?|would|could"
    r"|should|changes? (?:needed|required)|needs? to|next steps?|to fix|possible|potential|i'd"
    r"|solutions?|i'll|we'll)\b"
    r"|^(?:the |suggested )?fix\b"
)
LEFT_TO_DO = _cue(r"\b(?:next steps?|options|you (?:can|could|need|should)|recommend\w*|to do)\b")
SUGGESTING = _cue(
    r"\b(?:i'd|i would|i (?:recommend|suggest|propose)|(?:we|you|i) (?:could|should|might))\b"
    r"|^(?:option \w+|recommendation|suggestion|alternatively|consider)\b"
)
INTENDING = _cue(
    r"\b(?:(?:approach|fix|solution|option|plan|idea) (?:is|would be) to|we can \w+"
    r"|would (?:be|get|need|make|give|let|allow|require|add|use|keep|mean|work)|we'd)\b"
)
ABOUT_OPTION = _cue(r"(option \w) (?:is|would|seems|feels|has|gives|keeps|makes)\b")
ORDER = _cue(
    r"(?:[^:]{1,50}(?::| [-–—]) )?(?:(?:just|then|also|only|always|don't) )?"
    r"(?:add|change|create|delete|drop|extract|implement|keep|make|merge|move|refactor"
    r"|remove|rename|replace|run|set|skip|split|store|switch|update|use|write) (?!is\b|was\b)"
)
HEDGE = _cue(r"\b(?:might|may|maybe|probably|likely|seems?|perhaps|could|if|whether)\b")

# What a reader can do without.
CHECKS_PASS = _cue(r"\b(?:tests?|checks?|lint\w*|build|ci)\b.{0,30}\b(?:pass\w*|clean|0 issues)\b")
HOUSEKEEPING = _cue(r"\b(?:imports?|formatting|remains? (?:unchanged|the same)|still maintains)\b")
OPENING_REMARK = _cue(
    r"^(?:(?:you're (?:absolutely )?(?:right|correct)[\w ]{0,20}|exactly|fixed|all done|agreed"
    r"|(?:that )?makes sense|(?:i )?(?:see|found) (?:it|the \w+)(?: now)?|understood|interesting"
    r"|ah|now i see"
    r"|(?:good|great|fair|nice) \w+)(?:[,.!:] | [-–—] ))+"
    r"|^(?:right - |(?:looking at|based on) [^,`]{1,40}, )"
)
CHATTER = _cue(
    r"^(?:you (?:raise|make) an? \w+ point|i can see|i found an? \w+\W*$)|\byou're right\b|"
    r"^(?:(?:that|this)(?:'s| is) (?:an? )?(?:\w+ )?(?:good|great|helpful|excellent|better|cleaner)"
    r"|(?:good|great|excellent|nice|fair|perfect)\b.{0,25}$|you're (?:\w+ )?(?:right|welcome)"
    r"|(?:that )?makes sense|i(?:'ve)? (?:fixed|found|found and fixed) (?:it|the \w+)\W*$"
    r"|i (?:think i )?(?:like|love|see|understand|apologi[sz]e|hope)|sorry|my apolog"
    r"|i(?: now)? have (?:a|the|all|enough)\b|i'm using|ready (?:to|for|when)|hope |happy "
    r"|if you(?:'d| would)? (?:like|want|need)|generated with|co-authored-by|sources?:)"
    r"|^(?:(?:all|the|both) )?(?:\w+ ){0,3}(?:is|are|has been|have been) (?:now )?(?:fully )?"
    r"(?:complete|done|implemented|ready|in place|updated|made)\w*(?: and \w+"
    r"| successfully)?[.!:]?$"
    r"|\b(?:here's|here is|here are|that clarifies|let me know|as follows"
    r"|the following (?:\w+ )?(?:changes?|updates?)|(?:shown|see|described) (?:above|below))\b"
)
ASIDE = _cue(r"^(?:test plan|examples?|for example|usage|sources|references|legend|pros|cons)\b")
EMPTY_LABEL = _cue(
    r"(?:(?:the|a|my|key|main|core|all|additional|final|overall|quick|brief|of|what|was|is|i|i've"
    r"|summary|overview|changes?|changed|made|files?|modified|updated|implementation|details"
    r"|done|did|found|findings|results?|analysis|verification|notes?|how|it|works|now|and|looking"
    r"|back|behaviou?r)\b\W*)*"
)
INCOMPLETE = _cue(
    r"^(?:when|if|since|because|once|for|so|and|looking|based on|from|in|at|after|with)\b[^,]*:$"
    r"|\b(?:be|is|are|was|were|do|does|has|have|like|with|by|to|that|this|at|in|as|shows?|see"
    r"|says?|means|because|when|where|uses?|includes?|follows|following|happens|here)\b:$"
)
FINITE_VERB = _cue(r"\b(?:is|are|was|were|has|have|had|does|did|can|will|\w+n't|\w{3,}ed)\b|'s\b")
DEPENDENT = _cue(
    r"^(?:all (?:are|of|three|four)|because|he|she|his|her|each (?:one|of)|neither|either|same"
    r"|the (?:same|other|latter|former|rest)|(?:after|with|for|without) (?:that|this|these),)\b"
    r"|\bthe (?:key )?difference is\b|\b(?:the above|either\.$)"
)
SELF_CONTAINED = _cue(r"this (?:pr|branch|commit|repo\w*|project)\b|both (?!are|of|have)\w")

# What the person says.
ASKING = _cue(
    r"\?$|\b(?:please|can (?:you|we)|could (?:you|we)|would you|i want|i need|i'd|i would|let's"
    r"|we (?:need|should)|i think|instead)\b"
    r"|^(?:(?:now|then|also|maybe|next),? )*(?:add|append|build|change|check|commit|compare"
    r"|convert|create|draw|edit|explain|find|fix|generate|give|hand|help|implement|list|make|merge"
    r"|move|read|refactor|remove|rename|research|review|rewrite|run|show|summari[sz]e|tell|test"
    r"|try|update|use|write|your (?:job|task))\b"
)
ASSENT = _cue(
    r"(?:(?:y|yes|yep|yeah|yup|ok|okay|sure|no|nope|please|pls|lgtm|go|on|ahead|for|do|it|it's|its"
    r"|that|that's|this|is|both|proceed|continue|sounds|looks|good|great|fine|perfect|right|let's"
    r"|lets|all|thanks|fix|add|them|implement|to|me)\b[\s,.!]*){1,6}"
)
VAGUE = _cue(r"\b(?:this|that|these|those|it|them|either|any|which|proceed|ready)\b")
CHOICE = _cue(
    r"(?:(?:yes|yeah|ok|let's|lets|do|go|with|implement|try|use|for)\W+)*"
    r"(?:options? )?(?P<choice>\d|(?<=option )[a-d]|[a-d](?=\W*$))(?!\w|[.:/-]\d)"
)
