# The parameters that most rigs touch, at their defaults. docs/parameters.md lists them all.
# Copy this file, and give it as params_file:= at launch, or as --params-file to track and eval.
/**:
  ros__parameters:
    # tracker: ramct                       # for a thermal camera alone
    # initial_box: [120, 80, 40, 90]       # x, y, width, height
    # calibration: /path/to/calibration.yaml
    # weights: /path/to/weights.safetensors
    device: auto
    runtime: auto                          # ONNX Runtime on a CPU, a graph on CUDA; or torch
    reference_camera: auto                 # rgb, or thermal for ramct
    alignment: auto                        # tf derives it from CameraInfo and TF
    rgb_transport: raw                     # or compressed
    thermal_transport: raw
    image_decoder: numpy                   # or cv_bridge
    publish_detections: true               # needs vision_msgs
    timeout: 0.5                           # seconds without an image before LOST
    detector: none                         # topic, warm, or a model's name or folder
    targets:
      max: 1
    position:
      source: none                         # depth, ground, height or parallax
      # frame: odom
    sync:
      policy: adaptive                     # approximate and exact use message_filters
      stamps: header                       # arrival, for drivers with wrong stamps
      thermal_offset: 0.0                  # seconds added to thermal stamps
      max_wait: 0.08                       # seconds that a frame waits for its partner
