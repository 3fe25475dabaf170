"""A scan for those who have none."""

from LungNoduleCADLib.scene.frame import Node


def load_ct_chest() -> Node:
    import SampleData

    volumes = SampleData.downloadSamples("CTChest")  # empty on a failure, where downloadSample raises IndexError
    if not volumes:
        raise OSError("Slicer's CTChest sample could not be downloaded. Check the connection, or load a scan.")
    return volumes[0]
