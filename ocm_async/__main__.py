"""The entry point of `ocm-async` and `python -m ocm_async`."""

import gc


def main() -> None:
    gc.disable()  # a quarter of the start would go on collections that find nothing
    from ocm_async import cli

    gc.freeze()
    gc.enable()
    cli.main()


if __name__ == "__main__":
    main()
