"""The card by which other agents learn how to reach ours."""

from a2a.types import (
    AgentCapabilities,
    AgentCard,
    AgentExtension,
    AgentInterface,
    AgentSkill,
    HTTPAuthSecurityScheme,
    SecurityRequirement,
    SecurityScheme,
    StringList,
)

from fieldterm import __version__
from fieldterm.agent.a2a.envelope import MAIL_EXTENSION


def agent_card(url: str) -> AgentCard:
    bearer = SecurityScheme(http_auth_security_scheme=HTTPAuthSecurityScheme(scheme="Bearer"))
    mail = AgentExtension(uri=MAIL_EXTENSION, description="Puts mail in the inbox of a chat.")
    skill = AgentSkill(
        id="agent",
        name="Coding agent",
        description="Answers questions, runs Python, and works on a checkout if it was given one.",
        tags=["code", "python"],
    )
    return AgentCard(
        name="fieldterm",
        description="The agent of fieldterm, a terminal program for AI chats.",
        version=__version__,
        supported_interfaces=[
            AgentInterface(url=url, protocol_binding="JSONRPC", protocol_version=version)
            for version in ("1.0", "0.3")
        ],
        capabilities=AgentCapabilities(streaming=True, extensions=[mail]),
        security_schemes={"token": bearer},
        security_requirements=[SecurityRequirement(schemes={"token": StringList()})],
        default_input_modes=["text/plain", "application/json"],
        default_output_modes=["text/plain"],
        skills=[skill],
    )
