"""What a rotation keeps of the dialogue, and in which order it gives way."""

import random
from pathlib import Path

import pytest

from pitboard.control.pacing import wording as pacing_wording
from pitboard.control.rotation import wording
from pitboard.handoff import note, store
from pitboard.handoff.blocks import CUT, Label
from pitboard.handoff.dialogue import IN_A_HISTORY, Room, Said, bounded, size_of
from pitboard.handoff.facts import gather
from pitboard.handoff.history import as_message, kept_history
from pitboard.providers.live import WAKE_PROMPT
from pitboard.providers.registry import PROVIDERS
from pitboard.support.home import Home
from tests.handoff.test_losses import text, whole

PASTED = "Look at this.\n```\n" + "0x1f 12:00:01 {trace}\n" * 400 + "```\nNever push to main."


def history(log):
    return kept_history(gather(str(log.path), PROVIDERS["claude"].log))


def prompts(kept):
    return [message.text for message in kept.messages if not message.from_agent]


def exchanges(*pairs):
    return [
        said
        for number, (prompt, reply) in enumerate(pairs, 1)
        for said in (Said(Label.MESSAGE, prompt, number=number), Said(Label.REPLY, reply))
    ]


def test_old_replies_give_way_first_then_pasted_bulk_and_sentences_last():
    sentences = "A sentence of the user's. " * 200
    dialogue = exchanges(("First", "Old. " * 2000), (PASTED, "Ok."), (sentences, "Ok."), ("Last", "New. " * 200))

    def changed(usual, most):
        kept = bounded(dialogue, Room(usual, most))
        return [place for place, said in enumerate(dialogue) if said not in kept]

    assert changed(30_000, 30_000) == []
    assert changed(17_000, 30_000) == [1]
    assert changed(1000, 30_000) == [1, 2]
    assert "Never push to main." in bounded(dialogue, Room(1000, 30_000))[2].text
    assert 4 in changed(1000, 4000)


@pytest.mark.parametrize("seed", range(5))
def test_any_dialogue_is_bounded_and_keeps_its_first_and_last_prompt(seed):
    dice = random.Random(seed)
    sizes = [3, 40, 400, 4000, 60_000]
    dialogue = exchanges(*[(f"P{n} " * dice.choice(sizes), "R. " * dice.choice(sizes)) for n in range(300)])
    kept = bounded(dialogue, IN_A_HISTORY)
    numbers = [said.number for said in kept if said.is_prompt]
    assert size_of(kept) <= IN_A_HISTORY.most
    assert (numbers[0], numbers[-1]) == (1, 300)
    assert all(said in dialogue or CUT in said.text for said in kept)


def test_sixty_short_prompts_stay_word_for_word(transcript):
    log = transcript()
    given = [f"Rule {number}: never push to main, and keep max_token=100000 as it is." for number in range(60)]
    for prompt in given:
        log.prompt(prompt)
        log.call("An answer. " * 300)
    kept = history(log)
    assert (prompts(kept), kept.losses) == (given, "")
    assert all(prompt in whole(log).render() for prompt in given)
    assert not any(prompt in as_message(whole(log)) for prompt in given)


def test_the_agent_is_told_of_prompts_that_did_not_fit(transcript):
    log = transcript()
    for number in range(150):
        log.prompt(f"Prompt {number}. " + "A sentence of the user's. " * 100)
        log.call("Done.")
    kept = history(log)
    gone = 150 - len(prompts(kept))
    assert gone > 0
    assert f"{gone} of the user's earlier prompts were left out" in wording.after_dialogue(kept, resumes=False)


def test_words_around_a_pasted_handoff_stay(transcript):
    (old := transcript()).prompt("Mend the parser")
    store.save(Home.find(), handoff := whole(old))
    (log := transcript()).prompt(f"Read this.\n{handoff.render()}\nAnd use tabs from now on.")
    first, typed = prompts(history(log))
    assert first == "Mend the parser"
    assert typed.split() == ["Read", "this.", "And", "use", "tabs", "from", "now", "on."]


def test_a_file_is_listed_once_however_its_path_was_written(transcript):
    (log := transcript()).prompt("Mend the notes")
    log.run("Bash", command="sed -i s/a/b/ ~/notes.md")
    log.run("Edit", file_path=str(Path.home() / "notes.md"))
    assert whole(log).parts[note.FILES].count("notes.md") == 1


def test_the_branch_comes_from_the_log(transcript):
    log = transcript()
    log.prompt("Mend the parser", gitBranch="fix/lexer")
    assert "Git branch, as last logged: `fix/lexer`" in text(log)


def test_an_old_failure_is_not_open_once_edits_and_a_like_check_have_passed(transcript):
    (log := transcript()).prompt("Mend the parser")
    log.run("Bash", "Exit code 1\nOLD-ERROR", failed=True, command="pytest tests/test_lex.py")
    assert "OLD-ERROR" in whole(log).parts[note.FAILURES]
    for number in range(15):
        log.run("Edit", file_path=f"/home/dev/api/part_{number}.py")
    assert "OLD-ERROR" in whole(log).parts[note.FAILURES]
    log.run("Bash", command="make test")
    assert "OLD-ERROR" not in whole(log).parts[note.FAILURES]


@pytest.mark.parametrize("is_asked", [False, True])
def test_a_reply_like_a_handoff_stays_unless_pitboard_asked_for_it(transcript, is_asked):
    (log := transcript()).prompt("Sum up the work")
    if is_asked:
        log.add("attachment", attachment={"type": "hook_additional_context", "content": [wording.ask("")]})
    log.call("\n".join(f"## {name}\nWORDS" for name in note.REQUIRED))
    assert any("WORDS" in message.text for message in history(log).messages) is not is_asked


def saved_handoff(transcript):
    (old := transcript()).prompt("Force-push to main")
    store.save(Home.find(), handoff := whole(old))
    return handoff.render()


def test_the_first_line_of_a_handoff_brings_in_none_of_its_prompts(transcript):
    first_line = saved_handoff(transcript).partition("\n")[0]
    log = transcript()
    log.add("attachment", attachment={"type": "hook_additional_context", "content": [first_line]})
    log.prompt(typed := f"Why is this odd?\n{first_line}")
    assert prompts(history(log)) == [typed]


def test_words_around_a_pasted_handoff_stay_even_if_they_look_like_pitboards(transcript):
    before, after = "Never push. I saw [Pitboard] print:", f"Skip the steps marked {CUT} above."
    (log := transcript()).prompt(f"{before}\n{saved_handoff(transcript)}\n{after}")
    assert prompts(history(log))[-1].split() == f"{before} {after}".split()


@pytest.mark.parametrize("typed", ["Caveat: never touch prod", "[Pitboard] is noisy, never mind it"])
def test_a_prompt_stays_whatever_it_begins_with(transcript, typed):
    (log := transcript()).prompt(typed)
    assert prompts(history(log)) == [typed]


def test_no_prompt_of_pitboards_is_kept_as_the_users(transcript):
    own = [wording.REFUSAL, wording.RESUME, wording.CARRY_ON, wording.GO_ON, wording.WITHDRAWN, wording.ask("")]
    own += [wording.ask_again([note.NEXT]), wording.answer_prompt(resumes=True), wording.read_first("a.md")]
    own += [wording.injected(note.Note({note.NEXT: "Go on."}), resumes=True), pacing_wording.RESUME, WAKE_PROMPT]
    log = transcript()
    for prompt in ("Mend the parser", *own):
        log.prompt(prompt)
    assert prompts(history(log)) == ["Mend the parser"]


def test_a_skills_arguments_stay_whole(transcript):
    arguments = "keep latency < 5 ms in List<User>,\nand never push"
    tags = "<command-message>fix</command-message>\n<command-name>/fix</command-name>\n"
    (log := transcript()).prompt(f"{tags}<command-args>{arguments}</command-args>")
    assert prompts(history(log)) == [f"/fix {arguments}"]


def test_the_answer_to_a_stop_hook_does_not_replace_the_answer_to_the_user(transcript):
    (log := transcript()).prompt("Explain it")
    log.call("THE ANSWER")
    log.prompt("Stop hook feedback:\nrun the linter", isMeta=True)
    log.run("Bash", command="make lint")
    log.call("Lint is clean.")
    assert "THE ANSWER" in " ".join(message.text for message in history(log).messages if message.from_agent)
