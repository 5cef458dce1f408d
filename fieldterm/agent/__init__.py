"""The agent: its loop, tools, model providers and chat log. Start reading at `loop.py`.

It does not know how boxes work. The engine gives it tools and hooks through a `Host`.
"""
