"""Carries a conversation on from the IDs that a model sampled, and changes none of them.

Rendering the conversation again would encode the reply anew, and many templates rewrite it too. So
only what comes after the reply is rendered, behind a stand-in for it:

    kept        <|im_start|>user↵Hi<|im_end|>↵<|im_start|>assistant↵ Hel lo<|im_end|>
    rendered    ...<|im_start|>assistant↵Zq<|im_end|>↵<|im_start|>user↵More<|im_end|>...
                                                     ^ the bridge starts here

    rollout.py    what a prompt remembers, and `extend` itself
    bridges.py    how a template closes a reply, and what it writes from there to the next prompt
"""
