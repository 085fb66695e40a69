<?xml version="1.0"?>
<!-- Solid links and joints for the made-up robots in this folder. -->
<robot xmlns:xacro="http://www.ros.org/wiki/xacro">
  <xacro:macro name="box" params="name mass x y z at:='0 0 0'">
    <link name="${name}">
      <inertial>
        <origin xyz="${at}"/>
        <mass value="${mass}"/>
        <inertia ixx="${mass*(y*y+z*z)/12}" iyy="${mass*(x*x+z*z)/12}" izz="${mass*(x*x+y*y)/12}" ixy="0" ixz="0" iyz="0"/>
      </inertial>
      <collision><origin xyz="${at}"/><geometry><box size="${x} ${y} ${z}"/></geometry></collision>
    </link>
  </xacro:macro>

  <xacro:macro name="ball" params="name parent at mass radius">
    <link name="${name}">
      <inertial>
        <mass value="${mass}"/>
        <inertia ixx="${0.4*mass*radius**2}" iyy="${0.4*mass*radius**2}" izz="${0.4*mass*radius**2}" ixy="0" ixz="0" iyz="0"/>
      </inertial>
      <collision><geometry><sphere radius="${radius}"/></geometry></collision>
    </link>
    <joint name="${name}_mount" type="fixed"><parent link="${parent}"/><child link="${name}"/><origin xyz="${at}"/></joint>
  </xacro:macro>

  <xacro:macro name="hinge" params="name parent child at axis lower upper effort speed yaw:=0">
    <joint name="${name}" type="revolute">
      <parent link="${parent}"/>
      <child link="${child}"/>
      <origin xyz="${at}" rpy="0 0 ${yaw}"/>
      <axis xyz="${axis}"/>
      <limit lower="${lower}" upper="${upper}" effort="${effort}" velocity="${speed}"/>
    </joint>
  </xacro:macro>
</robot>
