"""Values that AWS moves, such as the recommended image, and that a stack should only take up when it is told to."""

from collections.abc import Sequence

import pulumi


def kept(
    name: str,
    value: pulumi.Input[str],
    *,
    parent: pulumi.Resource,
    follows: bool = False,
    until_changed: pulumi.Input[str] | None = None,
    after: Sequence[pulumi.Resource] = (),
) -> pulumi.Output[str]:
    """The value that was last taken. It is taken anew if it `follows`, or when `until_changed` does."""
    stash = pulumi.Stash(
        name,
        input=value,
        opts=pulumi.ResourceOptions(
            parent=parent,
            ignore_changes=[] if follows else ["input"],
            # A replacement takes the new input, ignored or not.
            replacement_trigger=until_changed,
            # An upgrade that the control plane refuses must leave the old value here.
            depends_on=list(after),
            # Inherited from a protected cluster, it would forbid every upgrade.
            protect=False,
        ),
    )
    # Its `output` is the first value that it ever had, to which dropping a pin would go back.
    return stash.input
