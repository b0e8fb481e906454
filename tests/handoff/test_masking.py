import random

import pytest

from pitboard.support import masking
from pitboard.support.masking import mask, mask_eagerly, masked_line
from pitboard.support.text import one_line
from tests.files import files_with

VALUE = "Zq8" * 8  # joined to its prefix here, so that no scanner takes this file for a leak


@pytest.mark.parametrize(
    "shape",
    [
        *(f"key {prefix}{{}}" for prefix in ("sk-ant-api03-", "ghp_", "github_pat_", "xoxb-", "sk_live_", "AIza")),
        "export DB_PASSWORD={}",
        "AWS_SECRET_ACCESS_KEY = {}",
        "SECRET_KEY_BASE={}",
        '{{"api_key":  "{} and more"}}',
        '{{\\"token\\": \\"{}\\"}}',
        "password: {}",
        "my password is {}",
        "deploy --token {} --now",
        "Authorization: Bearer {}",
        "postgres://admin:{}@db/app",
        "curl -u admin:{} example.test",
        "-----BEGIN RSA PRIVATE KEY-----\n{}\n-----END RSA PRIVATE KEY-----",
        "-----BEGIN PRIVATE KEY-----\n{}",
        "eyJhbGciOiJI.{}.signature",
        "mysql -u root -p{} shop",
        "DB_PASS={}",
        "Cookie: theme=dark; session={}",
        "sshpass -p {} ssh box",
        "redis-cli -h db -a {}",
        "CREATE USER a IDENTIFIED BY '{}'",
        "https://store.test/blob?sv=1&sig={}",
        "AccountKey={}==;",
    ],
)
def test_a_secret_is_masked(shape):
    masked = mask(shape.format(VALUE))
    assert "Zq8" not in masked and "[masked]" in masked
    assert mask(masked) == masked


@pytest.mark.parametrize(
    "text",
    [
        "max_tokens: 100000",
        "TOKEN=$GITHUB_TOKEN",
        "commit 9cee5dad9f0a41b2c3d4e5f60718293a4b5c6d7e",
        "the task-management-framework-v2 module",
        "https://example.test:8080/a@b",
        "the token: it is refreshed hourly",
        "token = request.headers.get('X-Auth')",
        "max_token=100000",
        "the bucket sk-learn-models-production-eu",
        "api_key = settings.API_KEY",
        "password: <your password>",
        "mysql -u root -p shop",
        "mkdir -p build/output",
    ],
)
def test_other_text_is_left(text):
    assert mask(text) == text


@pytest.mark.parametrize(
    "prompt",
    [
        "run mysql -pZq8hunter on the shop",
        "DB_PASS=Zq8 is wrong",
        "Cookie: Zq8abcdef fails",
        "my api key is Zq8abcdef",
        "the password for the staging db is Zq8!word",
        "STRIPE_KEY=Zq8abc",
        "set the passwd to Zq8abc1",
        "use Zq8abc123 as the db password",
        "connect as admin:Zq8abc@db.internal",
        "log in with token Zq8abc123",
        "why is aZq8x9Lm2Pw7Rt4Vb6Nk1Hs3Jd5 refused",
    ],
)
def test_a_title_is_masked_more_eagerly(transcript, agents, prompt, tmp_path):
    (log := transcript()).prompt(prompt)
    log.call()
    assert "[masked]" in agents()[0]["title"] and not files_with("Zq8", tmp_path / "pitboard")


@pytest.mark.parametrize(
    "title",
    [
        "Fix the token refresh in src/auth/TokenRefreshHandlerForOAuth2.ts",
        "The key is missing from the cache",
        "Fix login TypeError",
        "Make the password reset page pass lint",
        "Revert 9cee5dad9f0a41b2c3d4e5f60718293a4b5c6d7e",
    ],
)
def test_an_ordinary_title_is_left(title):
    assert mask_eagerly(title) == title


@pytest.mark.parametrize("seed", range(4))
def test_the_short_cuts_for_titles_hide_no_secret(seed, monkeypatch):
    dice = random.Random(seed)
    labels = [
        "secret",
        "token",
        "Password",
        "PWD",
        "pw",
        "credentials",
        "api_key",
        "KEY",
        "pin",
        "PİN",
        "cookie",
        "login",
        "AUTH",
        "DSN",
        "SALT",
        "passcode",
        "creds",
    ]
    others = ["fix", "the", "parser", "\n", "\n", "…", " " * 30, "is", "-----BEGIN PRIVATE KEY-----", '"a b', 'c d"']

    def word():
        if dice.random() < 0.04:
            return f"{dice.choice(labels)}{dice.choice(['=', ': ', ' is '])}hunter{dice.randrange(99)}"
        return dice.choices(others, [9, 9, 9, 2, 2, 1, 1, 1, 0.1, 0.5, 0.5])[0]

    texts = [" ".join(word() for _ in range(dice.randrange(80))) for _ in range(500)]
    quick = [masked_line(text) for text in texts]
    monkeypatch.setattr(masking, "_has_label", lambda text: True)
    assert quick == [one_line(mask_eagerly(text), 100) for text in texts]
    assert any("[masked]" in line for line in quick)
