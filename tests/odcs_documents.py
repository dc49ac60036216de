"""Builds ODCS documents for tests."""


def document(*objects, **keys):
    head = {"apiVersion": "v3.1.0", "kind": "DataContract", "id": "shop", "version": "1.0.0", "status": "active"}
    return head | {"schema": list(objects)} | keys


def table(*properties, name="orders", **keys):
    return {"name": name, "properties": list(properties), **keys}


def field(name, type=None, options=None, **keys):
    typed = {"logicalType": type} if type else {}
    return {"name": name, **typed, **({"logicalTypeOptions": options} if options else {}), **keys}


def one(*properties, **keys):
    return document(table(*properties, **keys))
