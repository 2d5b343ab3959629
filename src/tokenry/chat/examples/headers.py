"""Finds where a reply starts, when its rendering does not begin with its generation prompt.

    prompt       ...Hi<|user_end|><|assistant|><think>
    rendering    ...Hi<|user_end|><|assistant|>Hello
                                               ^ the reply starts here, and "<think>" is left over

Only what the template wrote after the last of the caller's text is compared. That is done marker by
marker and word by word, since white space often differs.
"""

from functools import lru_cache

from tokenry.chat.mask import UNIT, shared_length


@lru_cache(maxsize=1024)
def header_in(opening: str, prompt: str) -> tuple[int, str]:
    """The length of the header in the text before a reply, and what the prompt has beyond it."""
    ours, theirs = list(UNIT.finditer(opening)), list(UNIT.finditer(prompt))
    # The longest ending of the prompt that the opening has. A sign alone, as ":", proves nothing.
    best, place = 0, 0
    for end in range(1, len(ours) + 1):
        count = 0
        while count < min(end, len(theirs)) and ours[end - 1 - count][0] == theirs[-1 - count][0]:
            count += 1
        if count > best and any(len(unit[0]) > 1 for unit in ours[end - count : end]):
            best, place = count, end
    if best:
        our_end, their_end = ours[place - 1].end(), theirs[-1].end()
    else:  # The prompt goes on past the header, so the two are compared from their starts.
        count = 0
        while count < min(len(ours), len(theirs)) and ours[count][0] == theirs[count][0]:
            count += 1
        our_end, their_end = (ours[count - 1].end(), theirs[count - 1].end()) if count else (0, 0)
    # Of the white space that follows, the header has what the prompt has too.
    rest, left = opening[our_end:], prompt[their_end:]
    return our_end + min(shared_length(rest, left), len(rest) - len(rest.lstrip())), left.strip()
