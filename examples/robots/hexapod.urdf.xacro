<?xml version="1.0"?>
<!-- A made-up hexapod of 2.2 kg, whose legs sprawl. -->
<robot name="hexapod" xmlns:xacro="http://www.ros.org/wiki/xacro">
  <xacro:include filename="parts.xacro"/>
  <xacro:box name="trunk" mass="1.0" x="0.26" y="0.12" z="0.04"/>

  <xacro:macro name="leg" params="leg x y yaw">
    <xacro:box name="${leg}_coxa" mass="0.07" x="0.04" y="0.025" z="0.03" at="0.02 0 0"/>
    <xacro:box name="${leg}_femur" mass="0.07" x="0.08" y="0.02" z="0.02" at="0.04 0 0"/>
    <xacro:box name="${leg}_tibia" mass="0.05" x="0.012" y="0.012" z="0.12" at="0 0 -0.06"/>
    <xacro:ball name="${leg}_foot" parent="${leg}_tibia" at="0 0 -0.13" mass="0.01" radius="0.012"/>
    <xacro:hinge name="${leg}_yaw" parent="trunk" child="${leg}_coxa" at="${x} ${y} 0" yaw="${yaw}" axis="0 0 1" lower="-0.8" upper="0.8" effort="2.5" speed="9"/>
    <xacro:hinge name="${leg}_lift" parent="${leg}_coxa" child="${leg}_femur" at="0.04 0 0" axis="0 1 0" lower="-1.4" upper="1.4" effort="2.5" speed="9"/>
    <xacro:hinge name="${leg}_knee" parent="${leg}_femur" child="${leg}_tibia" at="0.08 0 0" axis="0 1 0" lower="-1.3" upper="1.3" effort="2.5" speed="9"/>
  </xacro:macro>

  <xacro:macro name="side" params="side sign">
    <xacro:leg leg="front_${side}" x="0.12" y="${0.06*sign}" yaw="${1.0*sign}"/>
    <xacro:leg leg="middle_${side}" x="0" y="${0.08*sign}" yaw="${pi/2*sign}"/>
    <xacro:leg leg="hind_${side}" x="-0.12" y="${0.06*sign}" yaw="${(pi-1.0)*sign}"/>
  </xacro:macro>
  <xacro:side side="left" sign="1"/>
  <xacro:side side="right" sign="-1"/>
</robot>
