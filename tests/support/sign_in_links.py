"""Making a sign-in link."""

from urllib.parse import urlsplit


def link_for(api, customer, **more):
    return urlsplit(api.post("/sign-in-links", {"customer_id": customer.id, **more})["url"]).path
