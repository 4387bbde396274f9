"""A dataset described for machines: by the Psych-DS rules, and in Croissant."""

from collections.abc import Sequence
from typing import Any

from experiments.datasets.folder import SIMULATED_WARNING, Manifest
from experiments.datasets.publishing.card import summary
from experiments.datasets.records import Column

Columns = dict[str, Sequence[Column]]
DATA_TYPES = {"text": "sc:Text", "integer": "sc:Integer", "number": "sc:Float", "boolean": "sc:Boolean"}
CROISSANT_TERMS = (
    "citeAs column equivalentProperty extract field fileProperty fileObject fileSet format includes isLiveDataset "
    "jsonPath key md5 parentField path recordSet references regex repeated replace samplingRate separator source "
    "subField transform"
)
CROISSANT_CONTEXT = {
    "@language": "en",
    "@vocab": "https://schema.org/",
    "sc": "https://schema.org/",
    "cr": "http://mlcommons.org/croissant/",
    "rai": "http://mlcommons.org/croissant/RAI/",
    "dct": "http://purl.org/dc/terms/",
    "conformsTo": "dct:conformsTo",
    "data": {"@id": "cr:data", "@type": "@json"},
    "dataType": {"@id": "cr:dataType", "@type": "@vocab"},
    "examples": {"@id": "cr:examples", "@type": "@json"},
    **{term: f"cr:{term}" for term in CROISSANT_TERMS.split()},
}


def _about(manifest: Manifest, authors_as: str, citation_as: str) -> dict[str, Any]:
    publication = manifest.publication
    sentences = [SIMULATED_WARNING * manifest.simulated, publication.description, summary(manifest)]
    about = {
        "name": manifest.name,
        "version": f"{manifest.version}.0.0",
        "description": " ".join(filter(None, sentences)),
        "license": publication.license,
        authors_as: [{"@type": "Person", "name": author} for author in publication.authors],
        citation_as: publication.citation,
    }
    return {key: value for key, value in about.items() if value}


def psych_ds(manifest: Manifest, tables: Columns) -> dict[str, Any]:
    described = {column.name: column.description for columns in tables.values() for column in columns}
    return {
        "@context": "https://schema.org/",
        "@type": "Dataset",
        **_about(manifest, "author", "citation"),
        "variableMeasured": [
            {"@type": "PropertyValue", "name": name, "description": text} for name, text in described.items()
        ],
    }


def croissant(manifest: Manifest, tables: Columns) -> dict[str, Any]:
    """It points at the Parquet files, since a CSV reader would turn the transcription 007 into 7."""

    def field(table: str, column: str, data_type: str, description: str, **source: Any) -> dict[str, Any]:
        return {
            "@type": "cr:Field",
            "@id": f"{table}/{column}",
            "description": description,
            "dataType": data_type,
            "source": {"fileSet": {"@id": f"{table}-files"}, "extract": {"column": column}, **source},
        }

    fields = {
        table: [field(table, c.name, DATA_TYPES[c.type], c.description) for c in columns]
        for table, columns in tables.items()
    }
    if manifest.has_pictures:
        fields["stimuli"].append(
            field("stimuli", "image", "sc:ImageObject", "The image.", transform={"jsonPath": "bytes"})
        )
    return {
        "@context": CROISSANT_CONTEXT,
        "@type": "sc:Dataset",
        "conformsTo": "http://mlcommons.org/croissant/1.0",
        **_about(manifest, "creator", "citeAs"),
        "distribution": [
            {
                "@type": "cr:FileSet",
                "@id": f"{table}-files",
                "name": f"{table}-files",
                "encodingFormat": "application/x-parquet",
                "includes": f"parquet/{table}-*.parquet",
            }
            for table in tables
        ],
        "recordSet": [
            {"@type": "cr:RecordSet", "@id": table, "name": table, "field": fields[table]} for table in tables
        ],
    }
