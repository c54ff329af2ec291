"""A plan's page: the bound before and after, and the sites."""

from pathlib import Path

from skyfix.io.files import staged
from skyfix.io.geojson import point, write_geojson
from skyfix.io.tables import write_table
from skyfix.report.maps import beside, field_map, levels_for
from skyfix.report.pages import data_uri, write_page
from skyfix.studies.planning import WORST_M, Conditions, Plan, Sites, mean_bound_m
from skyfix.studies.study import Grid

__all__ = ["write_report"]

_MAP_POINTS = 50


def write_report(
    plan: Plan,
    existing: Sites,
    candidates: Sites,
    region: Grid,
    conditions: Conditions,
    folder: Path,
) -> Path:
    """Write report.html with both maps, the network as stations.csv, and the sites as GeoJSON."""
    fine = Grid(lat_deg=region.lat_deg, lon_deg=region.lon_deg, count=_MAP_POINTS)
    after = {**existing, **plan.chosen}
    networks: dict[str, tuple[Sites, float]] = {
        "before": (plan.before, plan.before_mean_m),
        "after": (after, plan.mean_m),
    }
    maps_km = [
        mean_bound_m(sites, fine.points_deg(), conditions).reshape(_MAP_POINTS, -1) / 1e3
        for sites, _ in networks.values()
    ]
    shown, levels = [], levels_for(maps_km)
    with staged(folder) as scratch:
        for (stem, (sites, mean_m)), values in zip(networks.items(), maps_km, strict=True):
            figure = field_map(
                *fine.axes(),
                values,
                label="Bound on the RMS error, km",
                sites=sites,
                smooth=True,
                levels=levels if plan.before_mean_m < 3 * plan.mean_m else None,
            )
            lat_deg, lon_deg = zip(*candidates.values(), strict=True)
            figure.axes[0].plot(
                beside(lon_deg, region.lon_deg[0]), lat_deg, "k.", markersize=3, zorder=1.5
            )
            which = (
                "The existing sites"
                if sites == existing
                else "With the first candidates listed"
                if stem == "before"
                else "With the chosen sites"
            )
            shown.append(
                (
                    data_uri(figure, scratch / f"{stem}.png"),
                    f"{which}: a mean of {mean_m / 1e3:.1f} km. Dots are candidates.",
                )
            )
        roles = (
            dict.fromkeys(candidates, "candidate")
            | dict.fromkeys(plan.chosen, "chosen")
            | dict.fromkeys(existing, "existing")
        )
        write_table(
            scratch / "stations.csv",
            ("name", "lat_deg", "lon_deg"),
            [(name, *position) for name, position in after.items()],
        )
        write_geojson(
            scratch / "sites.geojson",
            [
                point(each, {"name": name, "role": roles[name]})
                for name, each in {**candidates, **existing}.items()
            ],
        )
        rows = [
            (name, f"{lat_deg:g}", f"{lon_deg:g}", roles[name])
            for name, (lat_deg, lon_deg) in after.items()
        ]
        skies = (
            f"{len(conditions.skies)} combinations of time and frequency in the median ionosphere"
            if conditions.skies
            else "a mirror at 300 km"
        )
        lead = (
            f"Modelled: the Cramér-Rao bound over the target region, for {skies}. "
            f"A point that cannot be located counts as {WORST_M / 1e3:g} km."
        )
        section = {
            "tables": [(("Site", "Latitude", "Longitude", "Role"), rows)],
            "figures": shown,
            "maps": True,
        }
        write_page(
            "page.html",
            scratch / "report.html",
            title="Where to put the receivers",
            lead=lead,
            sections=[section],
        )
    return folder / "report.html"
