"""`arena view`."""

from arena.cli.parameters import AllowedHosts, Folder, Host, Port
from arena.terminal import say

_USUAL_PORT = 8765


def view(
    folder: Folder,
    port: Port = _USUAL_PORT,
    host: Host = "127.0.0.1",
    allow_host: AllowedHosts = None,
) -> None:
    """Read a run's scores and episodes in a browser, also while it is running."""
    import asyncio

    from arena.store.reading import RunReader
    from arena.viewer.app import viewer
    from arena.viewer.preparing import preparing
    from arena.web.serving import listening
    from tasks.catalog import all_tasks

    with RunReader.open(folder) as run:
        run.manifest()
    with listening(host, port, allow_host or ()) as listener, preparing(folder) as prepared:
        # Importing the tasks takes a second, for which the first page should not wait.
        all_tasks()
        app = viewer(folder, prepared)
        print(listener.url, flush=True)
        say(f"Showing {folder}. Press Ctrl-C to stop.", stderr=True)
        if listener.is_public:
            warning = "Anyone who can reach this address can read every prompt, reply and answer."
            say(warning, style="yellow", stderr=True)
        asyncio.run(listener.serve(app))
