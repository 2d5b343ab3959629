"""Counts requests to OpenAI's and Anthropic's models, whose chat formats are not published."""
