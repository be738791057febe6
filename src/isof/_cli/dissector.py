"""`isof dissector`: print the Wireshark dissector."""


def dissector() -> None:
    """Print a Wireshark dissector for iRDMA and iDMA.

    Save it as isof.lua in ~/.local/lib/wireshark/plugins, or load it with
    `tshark -X lua_script:isof.lua`.
    """
    from isof._dissector import lua_source

    print(lua_source(), end="", flush=True)
