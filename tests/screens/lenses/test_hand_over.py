from fieldterm.screens.agent.screen import AgentChatScreen
from tests.screens.driver import LARGE, run_app, wait_for_text


async def test_our_agent_carries_on_from_the_whole_hand_over(demo):
    async with run_app(demo, LARGE) as app:
        await app.press("H")
        await app.type("carry on", "enter")
        assert isinstance(app.screen, AgentChatScreen)
        blocks = list(app.app.services.library.open_chat("tides/rollover#handover").blocks())
        assert len(blocks) > 1
        await wait_for_text(app, f"#handover from {blocks[-1].address}")
