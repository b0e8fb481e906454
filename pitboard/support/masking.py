"""Masking of credentials in text that leaves its transcript. Patterns catch the common shapes, not every secret.

The patterns are compiled on first use, which a command that finds nothing new never reaches.
"""

import re

from pitboard.support.text import one_line

MASK = "[masked]"
_NAME = (
    r"(?:secret(?:_key_base)?|token|pass(?:w(?:or)?d|phrase)|(?<![a-z])(?:pass|pwd?)|pwd|credentials?"
    r"|(?:api|access|account|app|private|auth|secret|signing|encryption|master|licen[cs]e)[_-]?key)"
)
_QUOTED = r"\\?\"[^\"\n]{4,}\"|'[^'\n]{4,}'"
_WORD = r"[^\s\"'`,;]"
_ON_LINE = r"\b[^\n|;&]{0,200}?"
_KNOWN_KEYS = (
    r"-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----[\s\S]*?(?:-----END [A-Z ]*PRIVATE KEY[A-Z ]*-----|\Z)"
    r"|\b(?:sk-ant-|sk-proj-|[sr]k_(?:live|test)_|gh[pousr]_|github_pat_|glpat-|xox[abeprs]-|xapp-|AIza|whsec_|ya29\.|"
    r"GOCSPX-|dop_v1_|shpat_|gsk_|hvs\.)[\w-]{12,}"
    # Names of packages and buckets begin like these too, but they have no long run of characters.
    r"|\b(?:sk-|npm_|hf_|pypi-|xai-)(?=[\w-]{16})[\w-]{0,100}?(?:[^\W_]{16}|(?=[a-z]*[A-Z\d])[^\W_]{9})[\w-]*"
    r"|\b(?:AKIA|ASIA)[A-Z0-9]{16}\b|\bSG\.[\w-]{16,}\.[\w-]{16,}|\b\d{8,10}:AA[\w-]{30,}"
    r"|\beyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*"
    r"|hooks\.slack\.com/services/[\w/]+|discord(?:app)?\.com/api/webhooks/[\w/-]+"
)
# In each alternative, the one group is a label that stays, and the rest is the secret.
_ASSIGNED = (
    rf"(?i)({_NAME}\\?[\"']?[ \t]{{0,20}}[:=][ \t]{{0,20}}|--{_NAME} |\bpassword is )(?:{_QUOTED}|{_WORD}{{6,}})"
)
_IN_COMMAND = (
    r"(?i:(\bBearer |Authorization: (?:Basic|Token|ApiKey) )[\w.~+/=-]{12,})"
    r"|(?i:(\bCookie: )[\w.-]+=[^\s\"'`;]+(?:; ?[\w.-]+=[^\s\"'`;]*)*)"
    r"|(://[^\s/:@]{0,200}:)[^\s/]{1,200}(?=@)"
    r"|(?i:([?&](?:sig|signature|key|x-amz-signature)=)[\w%.~+/=-]{12,})"
    r"|(\bcurl [^\n]{0,200}?(?:-u|--user) [^\s:]{1,100}:)\S+"
    rf"|(\b(?:mysql|mariadb)[\w-]{{0,10}}{_ON_LINE} -p)(?:{_QUOTED}|\S+)"
    rf"|(\b(?:sshpass|mongo(?:sh|dump)?|(?:docker|podman|az) login){_ON_LINE} -p ?|\bredis-cli{_ON_LINE} -a )\S+"
    rf"|(?i:(\bIDENTIFIED BY |\bWITH PASSWORD )(?:{_QUOTED}))"
)
_CODE = (
    r"[\"']?(?:\[masked|[$<{])"  # a variable or a placeholder
    r"|[A-Za-z_][\w.]*[(\[]"  # a call or a lookup
    r"|(?:[a-z_]+\.)+[A-Za-z_]+\W*\Z"  # an attribute
    r"|(?:string|number|boolean|undefined|required|optional)\W*\Z"
)
_CLASS_NAME = r"(?-i:[A-Z][a-z]{2,}){2,}\b[.,:;]?(?:\s|$)"
_SAID = (
    r"(?i)(\b(?:key|token|secret|pass|pwd?|passw(?:or)?d|passphrase|passcode|pin|cookie|credentials?|creds|login)"
    r"(?: for(?: [\w.-]+){1,3}?)?(?: is| was| are|'s| to|:| ?=| ->)?:? +)"
    rf"(?!{_CLASS_NAME})(?:{_QUOTED}|(?=\S*[\d!@#$%^&*]|\S+(?-i:[A-Z]))\S{{6,}})"
    r"|((?-i:\b[A-Z0-9_]*(?:KEY|AUTH|DSN|SALT|PASS|SECRET|TOKEN|COOKIE|PIN)[A-Z0-9_]{0,40}=)"
    r"|\b(?:(?:api|secret|access) (?:key|token)|passphrase|passcode)(?: is|:) |\bCookie: )(?!\$)\S+"
)
_NAMED_AFTERWARDS = (
    r"(?i)(?<!\S)(?=\S*\d)\S{6,}(?= (?:as|is) (?:the|my|your|our) (?:\w+ )?(?:password|passphrase|token|key|secret)\b)"
    r"|(?<=\w:)[^\s:@/]{4,100}(?=@\w)"
)
_RANDOM = r"(?<![\w+/])(?=[\w+/]*\d[A-Za-z]+\d)(?=[\w+/]*[a-z])(?=[\w+/]*[A-Z])[\w+/]{24,}={0,2}"
# `_ASSIGNED` and `_SAID` are slow, and can match only where the text has one of these words.
_LABEL_WORDS = "secret|token|pass|pw|cred|key|pin|cookie|login|auth|dsn|salt"
_LONGEST_LABEL = 2000  # characters


def mask(text: str) -> str:
    """Mask what is nearly sure to be a credential. Code that only speaks of one stays, since an agent may need it."""
    text = re.sub(_KNOWN_KEYS, MASK, text)
    text = re.sub(_IN_COMMAND, _masked_after_label, text)
    return re.sub(_ASSIGNED, _masked_unless_code, text) if _has_label(text) else text


def mask_eagerly(text: str) -> str:
    """Mask all that may be a credential. This is for short labels such as titles, on which no work depends."""
    text = mask(text)
    if _has_label(text):
        text = re.sub(_SAID, _masked_after_label, text)
    text = re.sub(_NAMED_AFTERWARDS, MASK, text)
    return re.sub(_RANDOM, lambda found: found[0] if found[0].count("/") > 2 else MASK, text)


def masked_line(text: str, limit: int = 100) -> str:
    """Return a label as one short line, masked eagerly."""
    text = text[:_LONGEST_LABEL]
    # Only a private key goes on past the end of a line, so the later lines matter only if the first fall short.
    first_lines = text[:limit] + text[limit:].partition("\n")[0]
    if len(first_lines) < len(text):
        line = one_line(mask_eagerly(first_lines), limit)
        if line.endswith("…") and len(line) == limit and MASK not in line:
            return line
    return one_line(mask_eagerly(text), limit)


def _has_label(text: str) -> bool:
    return bool(re.search(_LABEL_WORDS, text, re.IGNORECASE))


def _masked_after_label(found: re.Match[str]) -> str:
    label = next(filter(None, found.groups()))
    return found[0] if found[0].startswith(("$", MASK), len(label)) else label + MASK


def _masked_unless_code(found: re.Match[str]) -> str:
    label, value = found[1], found[0][len(found[1]) :]
    is_count = "token" in label.lower() and re.fullmatch(r"[\d_]{1,9}\W*", value)
    return found[0] if is_count or re.match(_CODE, value) else label + MASK
