"""`nodulecad methods`: the published methods that can be trained and compared."""

from nodulecad.cli.terminal import print_table


def methods(name: str | None = None, /) -> None:
    """List the published methods, with their references in the review, tasks and published figures.

    Parameters
    ----------
    name
        Describe this one, with how it differs from its paper.
    """
    from nodulecad.methods.catalogue import catalogue, cited, method_named, summary

    kinds = [method_named(name)] if name else list(catalogue().values())
    rows = [(kind.name, cited(kind), kind.task, kind.published or None, summary(kind)) for kind in kinds]
    print_table(("Method", "Ref.", "Task", "Published", "What it is"), rows)
    if name and kinds[0].differs:
        print(f"\nHow it differs: {kinds[0].differs}")
