import pytest

from pitboard.support.masking import mask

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
    ],
)
def test_other_text_is_left(text):
    assert mask(text) == text
