def test_an_empty_install_has_a_morning_page(world, sign_in):
    words = sign_in(world.staff).visit("/admin").words
    assert "Totals appear once" in words
    assert "A Kasir process has stopped" in words
