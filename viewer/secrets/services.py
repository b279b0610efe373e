"""Where a secret belongs: the service that issued it, or a store that is made for secrets."""

import re

from viewer.secrets.names import words_of

# A word of a secret's name or of its vendor's, and the domains that take it.
_DOMAINS = {
    "anthropic": "anthropic.com",
    "openai": "openai.com",
    "openrouter": "openrouter.ai",
    "groq": "groq.com",
    "gemini": "generativelanguage.googleapis.com",
    "google": "googleapis.com",
    "gcloud": "googleapis.com",
    "github": "github.com",
    "gh": "github.com",
    "gitlab": "gitlab.com",
    "stripe": "stripe.com",
    "slack": "slack.com",
    "discord": "discord.com",
    "telegram": "telegram.org",
    "cloudflare": "cloudflare.com",
    "vercel": "vercel.com",
    "supabase": "supabase.co supabase.com",
    "sendgrid": "sendgrid.com",
    "twilio": "twilio.com",
    "sentry": "sentry.io",
    "linear": "linear.app",
    "notion": "notion.com",
    "jira": "atlassian.net",
    "digitalocean": "digitalocean.com",
}
_HOST = re.compile(r"(?:https?://)?(?:[^/@\\?#]*@)?([\w.-]+)(?::\d+)?(?:[/?#]|$)")
_STORES = re.compile(
    r"gh (secret set|auth login)|kubectl create secret|aws (secretsmanager|ssm)|gcloud secrets|az keyvault"
)


def belongs_at(name: str, address: str) -> bool:
    if _STORES.match(address):
        return True
    host = f".{found[1].lower()}" if (found := _HOST.match(address)) else ""
    words = {*words_of(name), *name.lower().split()}
    return any(host.endswith(f".{domain}") for word in words for domain in _DOMAINS.get(word, "").split())
