"""Gives `web/probe/wasm-stack.js` the globals of wasm instances, which only the inspector can reach."""

from contextlib import suppress

from ortmem.measure.engines.chromium.realm import Realm
from ortmem.measure.engines.chromium.realms import probe_call
from ortmem.measure.engines.protocol import ProtocolError
from ortmem.util.text import Json

_GROUP = "ortmem-globals"
_LENDING = "function (globals) { ortmemProbe.useGlobals(this, globals); }"


async def lend_globals(realm: Realm) -> None:
    send = realm.session.send
    asking: Json = {"expression": probe_call("nextInstance"), "objectGroup": _GROUP}
    asking |= {"contextId": realm.context} if realm.context else {}
    with suppress(ProtocolError):  # its document may have gone
        while instance := (await send("Runtime.evaluate", asking))["result"].get("objectId"):
            members = await send("Runtime.getProperties", {"objectId": instance, "ownProperties": True})
            for member in members.get("internalProperties", ()):
                if member["name"] == "[[Globals]]":
                    given = {"arguments": [{"objectId": member["value"]["objectId"]}], "functionDeclaration": _LENDING}
                    await send("Runtime.callFunctionOn", {"objectId": instance, **given})
        await send("Runtime.releaseObjectGroup", {"objectGroup": _GROUP})
