import json
import pickle
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from crabcore.text import one_line, without_passwords
from crabcore.translation import as_message, join_messages, message_from_json, message_to_json, tr, translate


def too_new(path):
    what = tr("{path} is a model", path=path)
    return tr("{what} of format {version}, from a newer crabmap; upgrade crabmap", what=what, version=np.int64(9))


def test_a_message_is_english_until_it_is_translated_with_its_parts():
    message = too_new(Path("a.onnx"))
    assert message == translate(message, "en") == "a.onnx is a model of format 9, from a newer crabmap; upgrade crabmap"
    assert translate(message, "zh") == "a.onnx 是模型，格式版本为 9，来自更新版本的 crabmap；请升级 crabmap"


def test_a_users_text_is_never_translated_or_taken_for_a_template():
    assert translate(tr("Counting"), "zh") == "计数"
    for text in ("Counting", "{path}", "{0.__class__} }{"):
        assert translate(text, "zh") == translate(as_message(text), "zh") == text
        assert translate(too_new(text), "zh").startswith(f"{text} 是模型")


@given(st.lists(st.text(), max_size=4))
def test_messages_reach_another_process_whole(names):
    message = join_messages(tr(": "), map(too_new, names))
    assert message == ": ".join(map(too_new, names))
    chinese = "：".join(translate(too_new(name), "zh") for name in names)
    for copy in (
        message_from_json(json.loads(json.dumps(message_to_json(message)))),
        pickle.loads(pickle.dumps(message)),
    ):
        assert (copy, translate(copy, "zh")) == (message, chinese)


def test_an_error_keeps_its_code_and_translation_through_pickling_and_nesting():
    error = pickle.loads(pickle.dumps(CrabmapError(Code.FORMAT_NEWER, too_new("a.onnx"))))
    assert (error.code, str(error)) == ("format-newer", too_new("a.onnx"))
    assert "是模型" in translate(tr("TensorRT failed: {reason}", reason=error), "zh")
    assert "是模型" in translate(one_line(error), "zh")
    assert one_line(ValueError("two\n  lines")) == "two lines"


@pytest.mark.parametrize("language", ["en", "zh"])
def test_a_password_is_hidden_in_every_language(language):
    whole = too_new("rtsp://admin:s3cret@camera/1?token=s3cret")
    split = join_messages("", ["rtsp://admin:", "s3cret", "@camera/1"])
    for message in (whole, split):
        shown = translate(without_passwords(message), language)
        assert "s3cret" not in shown and "camera/1" in shown
    assert ("是模型" in translate(without_passwords(whole), language)) == (language == "zh")
