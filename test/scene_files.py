"""The generated scene as a bag."""

from rosbags.rosbag2 import StoragePlugin, Writer

from rgbt_tracker_ros.data.bag_writer import header_of, message_of
from rgbt_tracker_ros.data.readers.bag_files import typestore
from rgbt_tracker_ros.data.synthetic.scene import Scene
from rgbt_tracker_ros.rig.encoding import image_fields
from rgbt_tracker_ros.rig.pairs import nanoseconds

SIZE = (320, 256)
FIRST_BOX = ",".join(map(str, Scene(size=SIZE, hazards=False).box(0)))


def write_scene_bag(path, seconds=1.5, rates=(("rgb", 30.0), ("thermal", 30.0)), thermal_size=None):
    images = []
    for camera, rate in rates:
        scene = Scene(size=SIZE, rate=rate, hazards=False, thermal_size=thermal_size)
        stamps = (nanoseconds(1000 + index / rate) for index in range(int(seconds * rate) + 1))
        images += [(stamp, camera, getattr(scene, camera)(index)) for index, stamp in enumerate(stamps)]
    kind, store = "sensor_msgs/msg/Image", typestore()
    with Writer(path, version=8, storage_plugin=StoragePlugin.MCAP) as writer:
        topics = {camera: writer.add_connection(f"/{camera}/image_raw", kind, typestore=store) for camera, _ in rates}
        for stamp, camera, image in sorted(images, key=lambda entry: entry[:2]):
            message = message_of("sensor_msgs/Image", header=header_of(stamp, camera), **image_fields(image))
            writer.write(topics[camera], stamp, store.serialize_cdr(message, kind))
    return str(path)
