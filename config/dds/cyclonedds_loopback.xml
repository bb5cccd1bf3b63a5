<?xml version="1.0" encoding="UTF-8"?>
<!-- Makes Cyclone DDS (0.9 or later) send on 127.0.0.1 alone, with no multicast. -->
<CycloneDDS>
  <Domain Id="any">
    <General>
      <Interfaces>
        <NetworkInterface address="127.0.0.1" multicast="false"/>
      </Interfaces>
      <AllowMulticast>false</AllowMulticast>
    </General>
    <Discovery>
      <ParticipantIndex>auto</ParticipantIndex>
      <!-- Discovery tries the ports of this many processes. -->
      <MaxAutoParticipantIndex>23</MaxAutoParticipantIndex>
      <Peers>
        <Peer address="127.0.0.1"/>
      </Peers>
    </Discovery>
  </Domain>
</CycloneDDS>
