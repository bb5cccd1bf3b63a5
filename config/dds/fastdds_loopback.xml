<?xml version="1.0" encoding="UTF-8"?>
<!-- Keeps Fast DDS on 127.0.0.1: no multicast, no other interface and no shared memory. -->
<dds xmlns="http://www.eprosima.com">
  <profiles>
    <transport_descriptors>
      <transport_descriptor>
        <transport_id>loopback</transport_id>
        <type>UDPv4</type>
        <!-- Discovery tries the ports of this many processes. -->
        <maxInitialPeersRange>24</maxInitialPeersRange>
        <interfaceWhiteList>
          <address>127.0.0.1</address>
        </interfaceWhiteList>
      </transport_descriptor>
    </transport_descriptors>
    <participant profile_name="legbridge_loopback" is_default_profile="true">
      <rtps>
        <useBuiltinTransports>false</useBuiltinTransports>
        <userTransports>
          <transport_id>loopback</transport_id>
        </userTransports>
        <builtin>
          <!-- Nodes that start together can miss each other's first announcements; the default then waits 3 s. -->
          <discovery_config>
            <leaseAnnouncement><sec>0</sec><nanosec>500000000</nanosec></leaseAnnouncement>
          </discovery_config>
          <!-- Naming a unicast locator turns the default multicast one off. -->
          <metatrafficUnicastLocatorList>
            <locator>
              <udpv4><address>127.0.0.1</address></udpv4>
            </locator>
          </metatrafficUnicastLocatorList>
          <initialPeersList>
            <locator>
              <udpv4><address>127.0.0.1</address></udpv4>
            </locator>
          </initialPeersList>
        </builtin>
        <propertiesPolicy>
          <properties>
            <!-- Kilted's default crashes Cyclone DDS 0.10.2. -->
            <property>
              <name>fastdds.type_propagation</name>
              <value>disabled</value>
            </property>
          </properties>
        </propertiesPolicy>
      </rtps>
    </participant>
  </profiles>
</dds>
