"""Fill `spanwatch serve --demo` a part at a time, so that the first is soon there to look at."""

from spanwatch_services.condition.demo import demo_inspections
from spanwatch_services.serve.demo import LiveBridge
from spanwatch_services.serve.demo_views import add_demo_views
from spanwatch_services.serve.service import Service


def start_demo(service: Service, bridges: list[LiveBridge]) -> None:
    """The other bridges and the inspections wait until the first one's history is judged."""
    first, is_loaded = bridges[0], False
    add_demo_views(service.folder, service.gateway.sites[first.site.bridge.id])

    def feed() -> None:
        nonlocal is_loaded
        first.feed(service.gateway)
        if not is_loaded and not service.log.backlog(first.site.bridge.id):
            service.conditions.accept(demo_inspections(list(service.workers)), "simulation")
            is_loaded = True
        for bridge in bridges[1:] if is_loaded else ():
            bridge.feed(service.gateway)

    service.jobs.repeat("simulation", feed, pause=1)
