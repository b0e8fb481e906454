"""Masking of credentials in text that outlives its transcript. Patterns catch the common shapes, not every secret."""

import re

MASK = "[masked]"
_SECRET_NAME = (
    r"(?:secret(?:_key_base)?|token|passw(?:or)?d|pwd|credentials?|(?:api|access|private|auth|secret)[_-]?key)"
)
_WHOLE = re.compile(
    r"-----BEGIN [A-Z ]*PRIVATE KEY-----[\s\S]*?(?:-----END [A-Z ]*PRIVATE KEY-----|\Z)"
    r"|\b(?:sk-|[sr]k_(?:live|test)_|gh[pousr]_|github_pat_|glpat-|xox[abprs]-|npm_|hf_|pypi-|AIza|whsec_)[\w-]{16,}"
    r"|\b(?:AKIA|ASIA)[A-Z0-9]{16}\b"
    r"|\beyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*"
    r"|hooks\.slack\.com/services/[\w/]+"
)
_AFTER_LABEL = re.compile(
    rf"(?i)({_SECRET_NAME}\\?[\"']?[ \t]{{0,20}}[:=][ \t]{{0,20}}|--{_SECRET_NAME} |\bpassword is )(?!\[masked|\$)"
    r"(?:\\?\"[^\"\n]{4,}\"|'[^'\n]{4,}'|[^\s\"'`,;]{6,})"
    r"|(\bBearer |Authorization: Basic )[\w.~+/=-]{12,}"
    r"|(://[^\s/:@]{0,200}:)[^\s/@]{1,200}(?=@)"
    r"|(\bcurl [^\n]{0,200}?(?:-u|--user) [^\s:]{1,100}:)\S+"
)


def mask(text: str) -> str:
    text = _WHOLE.sub(MASK, text)
    return _AFTER_LABEL.sub(lambda found: next(label for label in found.groups() if label) + MASK, text)
