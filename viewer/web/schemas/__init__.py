"""Pydantic models for all that crosses the HTTP boundary. The commands use them too, so they import no Starlette."""
