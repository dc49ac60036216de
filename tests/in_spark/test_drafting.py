from datetime import date

import polars as pl

import rowgate as rg


def test_a_frame_gets_the_draft_that_it_does_in_polars(load):
    frame = pl.DataFrame(
        {"id": range(60), "status": ["new", "paid"] * 30, "to": "ann@example.com", "day": date(2024, 1, 1), "x": 0.5}
    )
    draft = rg.infer(loaded := load(frame))
    assert draft.to_yaml() == rg.infer(frame).to_yaml()
    assert rg.check(loaded, draft).ok
