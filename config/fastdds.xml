<?xml version="1.0" encoding="UTF-8"?>
<!--
  Fast DDS's default shared-memory segment, 512 KiB, is smaller than one image, so best-effort images are lost and
  reliable ones are late. Give this file to each program that publishes images, such as a camera driver:

    export FASTRTPS_DEFAULT_PROFILES_FILE=/path/to/fastdds.xml    # Humble and Jazzy
    export FASTDDS_DEFAULT_PROFILES_FILE=/path/to/fastdds.xml     # Kilted

  It adds a transport and leaves the built-in ones, and so the reach of discovery, as they are.
-->
<dds xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles">
  <profiles>
    <transport_descriptors>
      <transport_descriptor>
        <transport_id>images</transport_id>
        <type>SHM</type>
        <segment_size>16777216</segment_size>
      </transport_descriptor>
    </transport_descriptors>
    <participant profile_name="images" is_default_profile="true">
      <rtps>
        <userTransports>
          <transport_id>images</transport_id>
        </userTransports>
        <useBuiltinTransports>true</useBuiltinTransports>
      </rtps>
    </participant>
  </profiles>
</dds>
