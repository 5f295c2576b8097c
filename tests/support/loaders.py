"""Reading a PyTorch `DataLoader` whose workers fail."""


def drain_loader(loader):
    """Read `loader` to its end, and then raise the first error of its workers.

    Only its end stops the workers promptly. An iterator that is left to the garbage collector waits
    five seconds for each of them, on whichever thread the collection happens to run.
    """
    iterator = iter(loader)
    errors = []
    while True:
        try:
            next(iterator)
        except StopIteration:
            break
        except Exception as error:
            errors.append(error)
    if errors:
        raise errors[0]
