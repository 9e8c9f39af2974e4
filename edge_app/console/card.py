"""The printable card that lets a phone reach one device."""

from segno import helpers, make

from edge_app.pages.rendering import STATIC, render


def card_page(
    device_name: str, ssid: str, wifi_password: str, pin: str, url: str, language: str = "en"
) -> str:
    """One self-contained HTML page."""
    wifi = helpers.make_wifi(ssid, wifi_password, security="WPA")
    return render(
        "card.html",
        language,
        style=(STATIC / "base.css").read_text("utf-8"),
        device_name=device_name,
        ssid=ssid,
        wifi_password=wifi_password,
        pin=pin,
        url=url,
        wifi_qr=wifi.svg_data_uri(),
        url_qr=make(url, micro=False).svg_data_uri(),
    )
